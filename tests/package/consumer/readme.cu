#ifndef __clang_analyzer__  // The linter has no build of this project to find the snippet in.
#include "snippets/readme/top.inc"
#endif
