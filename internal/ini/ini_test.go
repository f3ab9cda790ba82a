package ini_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/internal/ini"
)

type config struct {
	Global struct {
		Region string
		Shared bool
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "[Global]\nRegion = eu-1\nShared = true\n"
	for name, text := range map[string]string{
		"clean":    clean,
		"CRLF":     strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":      "\ufeff" + clean,
		"UTF-16":   "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"case":     "[global]\nREGION=eu-1\nshared=TRUE",
		"spaces":   "\n\n  [Global]  \n\n\tRegion =  eu-1  \n; note\nShared = yes\n",
		"unknowns": clean + "Other = 1\n[Section]\nKey = 2\n",
	} {
		var got config
		g := NewWithT(t)
		g.Expect(ini.Read("cloud.conf", []byte(text), &got)).To(Succeed(), name)
		g.Expect(got.Global).To(And(HaveField("Region", "eu-1"), HaveField("Shared", true)), name)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for _, bad := range []string{"Shared = perhaps", "[Global", "= 1"} {
		err := ini.Read("cloud.conf", []byte("[Global]\n\n"+bad+"\nRegion = eu-1\n"), &config{})
		NewWithT(t).Expect(err).To(MatchError(HavePrefix("cloud.conf: line 3: ")), bad)
	}
}
