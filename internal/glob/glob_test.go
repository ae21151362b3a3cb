package glob

import "testing"

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"*", "/dev/sda", true},
		{"/dev/sd?", "/dev/sda", true},
		{"board-[0-9]", "board-7", true},
		{"board-[0-9]", "board-x", false},
		{"board", "board-7", false},
		{Quote(`a*[b]?\`), `a*[b]?\`, true},
		{Quote("a*"), "ab", false},
	} {
		if got := Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
}

func TestCheckFindsAFaultAnywhere(t *testing.T) {
	for _, pattern := range []string{"[", "a*[", `a\`, "x*y[]"} {
		if Check(pattern) == nil {
			t.Errorf("%q passed", pattern)
		}
	}
}

func TestSpecificityOrdersPatterns(t *testing.T) {
	ordered := []string{"board-1", "board-1*", "board-?", "board-*", "*-*", "*"}
	for i := range ordered[1:] {
		if Specificity(ordered[i]) <= Specificity(ordered[i+1]) {
			t.Errorf("%q does not come before %q", ordered[i], ordered[i+1])
		}
	}
}
