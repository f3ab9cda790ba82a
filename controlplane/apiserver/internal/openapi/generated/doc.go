// Package generated holds the OpenAPI definitions of the served types that no library publishes.
package generated

//go:generate sh ../generator/generate.sh
