#!/bin/sh
# Makes libcomponents.so, the one file that this plugin ships as.
set -e
cd "$(dirname "$0")"
septum plugin header > septum_plugin.h
septum plugin embed components.c -o source.inc
${CC:-cc} -O2 -Wall -Werror -shared -fPIC -fvisibility=hidden -o libcomponents.so stage.c
