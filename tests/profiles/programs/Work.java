// Multiplies big numbers and fills maps for three seconds.
import java.math.BigInteger;
import java.util.TreeMap;

public class Work {
    static long fill(int count) {
        TreeMap<Integer, Integer> map = new TreeMap<>();
        for (int i = 0; i < count; i++)
            map.merge(i * 7919 % 50021, i, Integer::sum);
        return map.size();
    }

    public static void main(String[] arguments) {
        long sum = 0;
        for (long start = System.nanoTime(); System.nanoTime() - start < 3e9;)
            sum += fill(200000) + BigInteger.valueOf(3).pow(20000).bitLength();
        System.out.println(sum);
    }
}
