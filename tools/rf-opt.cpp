#include "rf/Tools/Tools.h"

int main(int argc, char **argv) { return rf::optMain(argc, argv); }
