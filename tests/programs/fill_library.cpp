#include "fill_kernel.h"

extern "C" const char* fill_image() { return fill_ptx; }
