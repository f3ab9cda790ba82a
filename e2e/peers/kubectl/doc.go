// Package kubectl drives the isobar command with a real kubectl, as a user would.
package kubectl
