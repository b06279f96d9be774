/* --doctor: what this user can measure on this machine, the fix for each gap, and a calibration. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "os/os.h"

/* Takes about a second. Fails, with the whole report written, only if a calibration is wrong. */
bool doctor_write(const struct os *os, bool ascii, struct strbuf *out, struct error *error);
