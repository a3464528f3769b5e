#include "rf/Tools/Tools.h"

int main(int argc, char **argv) { return rf::lspServerMain(argc, argv); }
