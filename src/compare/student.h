/* Student's t distribution, for degrees of freedom that need not be whole. */
#pragma once

/* The t that |T| exceeds with probability `risk`. Needs 0 < risk < 1 and freedom >= 1. */
double student_critical(double risk, double freedom);
