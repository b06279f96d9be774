/* Never sleeps. Unlike spin, it lets an emulator turn to another CPU even where no tick does. */
int main(void)
{
    for (;;) {
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("");
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
}
