# Only a plugin with a stage needs building. The kernels alone run as they are.
lib@NAME@.so: library/stage.c library/source.inc $(wildcard library/*.h)
	$(CC) -O2 -shared -fPIC -fvisibility=hidden -o $@ library/stage.c

library/source.inc: @NAME@.c
	septum plugin embed @NAME@.c -o $@ --depfile $@.d

# It lists the headers that the kernel source includes.
-include library/source.inc.d

test: lib@NAME@.so
	sh test.sh
	septum run library.toml sample.csv --quiet --set plugins= | diff expected.csv -

.PHONY: test
