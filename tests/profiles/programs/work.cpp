// Keeps a compiler busy with evaluating constants.
constexpr long paths(int right, int down)
{
    return right && down ? paths(right - 1, down) + paths(right, down - 1) : 1;
}

static_assert(paths(11, 11) > 0, "");
