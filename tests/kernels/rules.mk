# make test-kernels: the portable ratetop on Debian's own x86-64 kernels, in QEMU.

KERNELS ?= 6.1 6.12
KERNEL_NAMES = $(if $(filter all,$(KERNELS)),5.10 6.1 6.1-rt 6.12 trixie sid,$(KERNELS))

.PHONY: test-kernels kernel-guest kernel-tools

test-kernels: kernel-guest
	BUILD=$(BUILD) KERNELS='$(KERNEL_NAMES)' MANY_CPUS=$(filter all,$(KERNELS)) \
		$(PYTHON) -B -m pytest -ra -p no:cacheprovider tests/kernels --numprocesses=auto \
		--maxprocesses=4 --dist=loadgroup $(PYTEST_FLAGS)

kernel-tools:
	@sh contrib/deps.sh test-kernels

kernel-guest: $(KERNEL_NAMES:%=$(BUILD)/kernels/%.vmlinuz) $(BUILD)/kernels/initramfs \
	$(if $(filter 6.1,$(KERNEL_NAMES)),$(BUILD)/kernels/systemd.initramfs)

# In the order of loading. They come with their own copy of the kernel, which they must match.
DISK_MODULES := virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci \
	virtio_blk crc16 crc32c_generic mbcache jbd2 ext4

$(BUILD)/kernels/disk.tar: | kernel-tools
	@mkdir -p $(@D)
	tests/kernels/fetch.sh 6.1 $@ $(DISK_MODULES)
	tar --extract --to-stdout --file $@ ./vmlinuz >$(@D)/disk.vmlinuz

$(BUILD)/kernels/systemd.initramfs: $(BUILD)/kernels/initramfs $(BUILD)/kernels/disk.tar \
		tests/kernels/systemd.sh $(wildcard contrib/recorder/*)
	@{ cat $<; tests/kernels/systemd.sh $(BUILD)/kernels/disk.tar $(DISK_MODULES); } >$@

$(BUILD)/kernels/%.vmlinuz: | kernel-tools
	@mkdir -p $(@D)
	tests/kernels/fetch.sh $* $@

$(BUILD)/kernels/initramfs: $(BUILD)/portable/ratetop $(WORKLOADS) tests/kernels/initramfs.sh \
		tests/harness/guest_init.sh | kernel-tools
	@mkdir -p $(@D)
	@tests/kernels/initramfs.sh $(BUILD)/portable/ratetop $(WORKLOADS) >$@
