package query_test

import (
	"errors"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

type item struct {
	Key    string   `xml:"key" query:"required"`
	Values []string `xml:"Value"`
}

type input struct {
	Name  string `query:"required"`
	Size  *int32
	On    bool   `xml:"Switch>Value"`
	Items []item `xml:"Items>member"`
}

func decode(form string) (in input, err error) {
	params, _ := url.ParseQuery(form)
	err = query.Standard.Decode(params, &in)
	return in, err
}

func TestDecode(t *testing.T) {
	got, err := decode("Name=a&Size=0&Switch.Value=true&Items.member.1.Key=k&Items.member.1.Value.1=&Items.member.1.Value.2=v")
	want := input{Name: "a", Size: new(int32(0)), On: true, Items: []item{{Key: "k", Values: []string{"", "v"}}}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, difference %s", err, diff)
	}
}

func TestDecodeNamesTheBadParameter(t *testing.T) {
	for form, want := range map[string]string{
		"Size=1":                          "The request must contain the parameter Name",
		"Name=a&Items.member.1.Value.1=v": "The request must contain the parameter Items.member.1.Key",
		"Alias=a":                         "The parameter Alias is not recognized, or not simulated",
		"Name=a&Size=big":                 "Invalid value 'big' for Size",
		"Name=a&Items.member.2.Key=k":     "The parameter Items.member.2.Key is not recognized, or not simulated",
	} {
		_, err := decode(form)
		if refusal, ok := errors.AsType[*query.Error](err); !ok || refusal.Message != want {
			t.Errorf("%s: got %v, want %s", form, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("Name=a&Size=1&Items=&Items.member.1.Key=k&Items.member.1.Value.1=v")
	f.Fuzz(func(t *testing.T, form string) {
		in, err := decode(form)
		if _, refused := errors.AsType[*query.Error](err); !refused && (err != nil || in.Name == "") {
			t.Errorf("got %+v and %v, want a refusal or a Name", in, err)
		}
	})
}
