// Package output prints a command's result as text or as JSON.
package output

import (
	"encoding/json"
	"errors"
	"io"
	"text/tabwriter"

	"github.com/spf13/pflag"
)

// Format is the value of the flag -o.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

// AddFlag adds -o to a command's flags.
func AddFlag(flags *pflag.FlagSet) *Format {
	format := Text
	flags.VarP(&format, "output", "o", "text or json")
	return &format
}

// Set implements [pflag.Value].
func (f *Format) Set(text string) error {
	if *f = Format(text); *f != Text && *f != JSON {
		return errors.New("the formats are text and json")
	}
	return nil
}

// String implements [pflag.Value].
func (f *Format) String() string { return string(*f) }

// Type implements [pflag.Value].
func (f *Format) Type() string { return "format" }

// Print writes value as JSON, or calls text, whose tabs make columns.
func Print[T any](w io.Writer, format Format, value T, text func(io.Writer, T)) error {
	if format == JSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	text(columns, value)
	return columns.Flush()
}
