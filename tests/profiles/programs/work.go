// Compresses and sorts for two seconds.
package main

import (
	"compress/flate"
	"io/ioutil"
	"math/rand"
	"sort"
	"time"
)

func main() {
	text := make([]byte, 1<<20)
	for start := time.Now(); time.Since(start) < 2*time.Second; {
		for i := range text {
			text[i] = byte('a' + rand.Intn(6))
		}
		writer, _ := flate.NewWriter(ioutil.Discard, 6)
		writer.Write(text)
		writer.Close()
		sort.Ints(rand.Perm(50000))
	}
}
