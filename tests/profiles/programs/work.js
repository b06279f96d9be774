// Measures edit distances, and passes objects through JSON, for two seconds.
function distance(a, b) {
  let row = Int32Array.from({length: b.length + 1}, (_, i) => i);
  for (let i = 1; i <= a.length; i++) {
    const next = new Int32Array(b.length + 1).fill(i);
    for (let j = 1; j <= b.length; j++)
      next[j] = Math.min(row[j] + 1, next[j - 1] + 1, row[j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1));
    row = next;
  }
  return row[b.length];
}

for (const start = Date.now(); Date.now() - start < 2000;) {
  const text = JSON.stringify(Array.from({length: 40}, () => ({value: Math.random()})));
  distance(text, JSON.stringify(JSON.parse(text).reverse()));
}
