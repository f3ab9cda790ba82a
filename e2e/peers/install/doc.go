// Package install checks the ways in which users get the programs.
package install
