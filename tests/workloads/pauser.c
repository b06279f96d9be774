/* Never sleeps. Unlike spin, it lets an emulator turn to another CPU every 0.1 ms or so. */
int main(void)
{
    for (;;) {
        for (int i = 0; i < 10000; i++)
            __asm__ volatile("");
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
}
