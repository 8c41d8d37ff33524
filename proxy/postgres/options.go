package postgres

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// startupSettings judges a start-up message's settings, those in its options too, as SET would.
func startupSettings(session *proxy.Session, parameters map[string]string) (map[string]string, error) {
	settings, err := readOptions(parameters["options"])
	if err != nil {
		return nil, err
	}
	for name, value := range parameters {
		switch name {
		case "user", "database", "options":
		case "replication":
			if !slices.Contains([]string{"false", "off", "no", "0"}, strings.ToLower(value)) {
				return nil, policy.Refuse(policy.Denied, "guard.setting", "replication is not served; connect without it")
			}
		default:
			settings[name] = value
		}
	}
	for name, value := range settings {
		if settings[name], err = session.Checker().CheckSetting(name, value); err != nil {
			return nil, err
		}
	}
	return settings, nil
}

// readOptions reads "-c name=value --name=value".
func readOptions(options string) (map[string]string, error) {
	settings := map[string]string{}
	for words := splitOptions(options); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-c" && len(words) > 1 {
			words = words[1:]
			word += words[0]
		}
		name, value, assigns := strings.Cut(word, "=")
		if !assigns || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, policy.Refuse(policy.Denied, "guard.setting",
				"the start-up option %q is not understood; write it as -c name=value", word)
		}
		settings[strings.ToLower(strings.ReplaceAll(name[2:], "-", "_"))] = value
	}
	return settings, nil
}

// splitOptions splits at white space, as the server does: a backslash keeps the next byte.
func splitOptions(options string) []string {
	var words []string
	var word []byte
	for i := 0; i < len(options); i++ {
		switch b := options[i]; {
		case b == '\\' && i+1 < len(options):
			i++
			word = append(word, options[i])
		case !strings.ContainsRune(" \t\n\v\f\r", rune(b)):
			word = append(word, b)
		case len(word) > 0:
			words, word = append(words, string(word)), word[:0]
		}
	}
	if len(word) > 0 {
		words = append(words, string(word))
	}
	return words
}
