#include "compare/student.h"

#include <math.h>

enum {
    MOST_TERMS = 2000,
    BISECTIONS = 40,
};

/* I_x(a, b) by its continued fraction (DLMF 8.17.22), which converges fast below the mean. */
static double beta_fraction(double x, double a, double b)
{
    double numerator = 1, denominator = 0, fraction = 1;
    for (int term = 1; term <= MOST_TERMS; term++) {
        double m = floor(term / 2.0);
        double d =
            (term % 2 ? -(a + m) * (a + b + m) : m * (b - m)) * x / ((a + term - 1) * (a + term));
        denominator = 1 / (1 + d * denominator);
        numerator = 1 + d / numerator;
        fraction *= numerator * denominator;
        if (fabs(numerator * denominator - 1) < 1e-14)
            break;
    }
    int sign;
    double log_beta = lgamma_r(a, &sign) + lgamma_r(b, &sign) - lgamma_r(a + b, &sign);
    return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * fraction);
}

static double both_tails(double t, double freedom)
{
    double x = freedom / (freedom + t * t), a = freedom / 2, b = 0.5;
    return x < (a + 1) / (a + b + 2) ? beta_fraction(x, a, b) : 1 - beta_fraction(1 - x, b, a);
}

double student_critical(double risk, double freedom)
{
    double low = 0, high = 1;
    while (both_tails(high, freedom) > risk)
        high *= 2;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(both_tails(middle, freedom) > risk ? &low : &high) = middle;
    }
    return high;
}
