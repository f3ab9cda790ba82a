package api

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/aws/smithy-go"
)

func TestIsolate(t *testing.T) {
	var ids []string
	for i := range 64 {
		ids = append(ids, fmt.Sprint("i-", i))
	}
	for _, c := range []struct {
		code, message string
		failed, calls int
	}{
		{"Bad", "The instance 'i-1' is bad", 1, 2},
		{"Bad", "One instance is bad", 1, 13},
		{"Other", "The instance 'i-1' is bad", 64, 1},
	} {
		calls, passed := 0, 0
		failed := Isolate(ids, []string{"Bad"}, func(part []string) error {
			if calls++; slices.Contains(part, "i-1") {
				return &smithy.GenericAPIError{Code: c.code, Message: c.message}
			}
			passed += len(part)
			return nil
		})
		if failed["i-1"] == nil || len(failed) != c.failed || passed != len(ids)-c.failed || calls != c.calls {
			t.Errorf("%+v: %d calls passed %d and failed %v", c, calls, passed, slices.Sorted(maps.Keys(failed)))
		}
	}
}
