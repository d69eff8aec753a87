// Package noquery keeps bubbletea from asking the terminal for its colours
// while packages initialise. The question eats typed keys, and a terminal that
// does not answer stalls every command for five seconds.
//
// A dumb terminal is not asked. Go initialises packages in the order of their
// import paths as their imports allow, so this one, which imports only syscall,
// runs before os and hence before bubbletea. It must import nothing else.
package noquery

import "syscall"

var terminal, wasSet = syscall.Getenv("TERM")

func init() { _ = syscall.Setenv("TERM", "dumb") }

// Restore puts TERM back. Call it from the init of a package that imports bubbletea.
func Restore() {
	if wasSet {
		_ = syscall.Setenv("TERM", terminal)
	} else {
		_ = syscall.Unsetenv("TERM")
	}
}
