package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in a release build. Otherwise Go's own record of
// the module's version or commit is shown.
var release string

type version struct{}

func (version) Run(out io.Writer) error {
	name := release
	if build, ok := debug.ReadBuildInfo(); ok {
		name = cmp.Or(name, build.Main.Version)
	}
	_, err := fmt.Fprintf(out, "gateway %s, %s, %s/%s\n", name, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
