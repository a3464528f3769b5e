#include "CheckNaNs.h"

#include "rf/Tools/Tools.h"

int main(int argc, char **argv) {
  registerCheckNaNs();
  return rf::optMain(argc, argv);
}
