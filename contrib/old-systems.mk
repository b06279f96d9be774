# make check-old: builds ratetop as the oldest supported systems would, and runs the result here.

OLD_SYSTEMS := debian-11 ubuntu-20.04 rhel-8

.PHONY: check-old $(OLD_SYSTEMS:%=check-%)

check-old: $(OLD_SYSTEMS:%=check-%)

$(OLD_SYSTEMS:%=check-%): check-%: $(BUILD)/old/debian/usr/bin/make
	sh contrib/old-systems.sh build $(abspath $(BUILD)/old) $*

$(BUILD)/old/debian/usr/bin/make:
	sh contrib/old-systems.sh prepare $(abspath $(BUILD)/old)
