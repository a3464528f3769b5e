// The whole dialect.
include "DimOps.td"
include "ElementwiseOps.td"
include "ReductionOps.td"
include "IndexOps.td"
include "KernelOps.td"
