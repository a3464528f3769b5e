// The whole dialect.
include "DimOps.td"
include "ElementwiseOps.td"
include "ReductionOps.td"
include "ProductOps.td"
include "IndexOps.td"
include "ShapeOps.td"
include "WindowOps.td"
include "KernelOps.td"
