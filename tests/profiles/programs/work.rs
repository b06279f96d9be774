// Fills trees and sorts for two seconds.
use std::collections::BTreeMap;
use std::time::Instant;

#[inline(never)]
fn count(words: &[u64]) -> usize {
    let mut counts = BTreeMap::new();
    for word in words {
        *counts.entry(word % 50021).or_insert(0u32) += 1;
    }
    counts.len()
}

fn main() {
    let (start, mut total) = (Instant::now(), 0);
    while start.elapsed().as_secs() < 2 {
        let mut words: Vec<u64> = (0..200_000u64).map(|i| i * 2654435761 % 1000003).collect();
        total += count(&words);
        words.sort();
    }
    println!("{}", total);
}
