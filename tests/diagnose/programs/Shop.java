import java.lang.management.ManagementFactory;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** Takes orders, and prints a line for each. */
public class Shop {
    public static void main(String[] arguments) throws InterruptedException {
        switch (arguments[0]) {
            case "hoard" -> hoard();
            case "serve" -> serve(16, 50, 0);
            case "schedule" -> schedule();
            default -> serve(4, 10, 100);
        }
    }

    /** Keeps so many orders that the heap is nearly full. Each line has the collector's time. */
    static void hoard() {
        long[][] orders = new long[(int) (Runtime.getRuntime().maxMemory() * 0.9 / 84)][];
        for (long number = 0; ; number++) {
            orders[(int) (number % orders.length)] = new long[8];
            if (number > orders.length && number % 10000 == 0) {
                System.out.println(ManagementFactory.getGarbageCollectorMXBeans().stream()
                        .mapToLong(collector -> collector.getCollectionTime()).sum());
            }
        }
    }

    static void serve(int threads, int pauseMs, int paymentMs) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        while (true) {
            pool.submit(() -> checkOut(paymentMs));
            Thread.sleep(pauseMs);
        }
    }

    /** The pool's threads take turns to wait for the next job, and wake each other. */
    static void schedule() {
        ScheduledExecutorService pool = Executors.newScheduledThreadPool(4);
        for (int job = 0; job < 4; job++) {
            pool.scheduleAtFixedRate(System.out::println, 50 * job, 200, TimeUnit.MILLISECONDS);
        }
    }

    static synchronized Void checkOut(int paymentMs) throws InterruptedException {
        Thread.sleep(paymentMs);
        System.out.println();
        return null;
    }
}
