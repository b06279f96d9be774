/* The release number; the Makefile and the packaging read it from here. */
#pragma once

#define RATETOP_VERSION "0.2.0"
