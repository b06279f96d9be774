/* Spares libbpf the search for kernel structures that only probes read. */
#pragma once

/*
 * Changes the image of the BPF object, which must then be loaded without any probe. libbpf leaves
 * out the programs that are not loaded, but relocates every function that any program calls.
 */
void relocations_drop_probes(char *image);
