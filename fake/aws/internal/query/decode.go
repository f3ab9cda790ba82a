package query

import (
	"cmp"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Decode moves a request's parameters into the struct that into points to, and
// refuses those for which it has no field. It names such a parameter before a
// missing one, in whose place it may have been sent.
//
// A field's parameter is named by its xml tag, capitalised, so that one type
// can serve a request and a reply. A list tagged "Name>member" is read from
// Name.member.1 on, and any other from Name.1 on. The tag query:"required"
// makes a parameter mandatory.
func (d Dialect) Decode(params url.Values, into any) error {
	dec := &decoder{params: params, codes: d.Codes()}
	if err := dec.fields(reflect.ValueOf(into).Elem(), ""); err != nil {
		return err
	}
	if len(params) > 0 {
		return Errorf(dec.codes.Unknown, "The parameter %s is not recognized, or not simulated", slices.Min(slices.Collect(maps.Keys(params))))
	}
	if dec.missing != "" {
		return Errorf(dec.codes.Missing, "The request must contain the parameter %s", dec.missing)
	}
	return nil
}

// decoder deletes each parameter that it reads.
type decoder struct {
	params url.Values
	codes  Codes
	// missing is the first required parameter that was not sent.
	missing string
}

func (d *decoder) fields(target reflect.Value, prefix string) error {
	before, missing := len(d.params), ""
	for i := range target.NumField() {
		field := target.Type().Field(i)
		name, item := parameterName(field)
		var err error
		if field.Anonymous {
			err = d.fields(target.Field(i), prefix)
		} else {
			err = d.value(target.Field(i), prefix+name, item)
		}
		if err != nil {
			return err
		}
		if missing == "" && field.Tag.Get("query") == "required" && target.Field(i).IsZero() {
			missing = prefix + name
		}
	}
	if present := prefix == "" || len(d.params) < before; present {
		d.missing = cmp.Or(d.missing, missing)
	}
	return nil
}

// parameterName gives a field's name, and what comes between it and an index.
func parameterName(field reflect.StructField) (name, item string) {
	tag, _, _ := strings.Cut(field.Tag.Get("xml"), ",")
	name, item = strings.TrimSuffix(cmp.Or(tag, field.Name), ">item"), "."
	if list, isMember := strings.CutSuffix(name, ">member"); isMember {
		name, item = list, ".member."
	}
	name = strings.ReplaceAll(name, ">", ".")
	return strings.ToUpper(name[:1]) + name[1:], item
}

func (d *decoder) value(target reflect.Value, name, item string) error {
	switch target.Kind() {
	case reflect.Struct:
		return d.fields(target, name+".")
	case reflect.Pointer:
		value, before := reflect.New(target.Type().Elem()), len(d.params)
		err := d.value(value.Elem(), name, item)
		if len(d.params) < before {
			target.Set(value)
		}
		return err
	case reflect.Slice:
		return d.list(target, name, item)
	default:
		return d.scalar(target, name)
	}
}

func (d *decoder) list(target reflect.Value, name, item string) error {
	if d.params.Get(name) == "" {
		delete(d.params, name) // The SDKs' way to send an empty list.
	}
	for i := 1; ; i++ {
		value, before := reflect.New(target.Type().Elem()).Elem(), len(d.params)
		if err := d.value(value, name+item+strconv.Itoa(i), ""); err != nil || len(d.params) == before {
			return err
		}
		target.Set(reflect.Append(target, value))
	}
}

func (d *decoder) scalar(target reflect.Value, name string) error {
	if !d.params.Has(name) {
		return nil
	}
	text := d.params.Get(name)
	delete(d.params, name)
	var err error
	switch target.Kind() {
	case reflect.Bool:
		var value bool
		value, err = strconv.ParseBool(text)
		target.SetBool(value)
	case reflect.Int32:
		var value int64
		value, err = strconv.ParseInt(text, 10, 32)
		target.SetInt(value)
	default:
		target.SetString(text)
	}
	if err != nil {
		return Errorf(d.codes.Invalid, "Invalid value '%s' for %s", text, name)
	}
	return nil
}
