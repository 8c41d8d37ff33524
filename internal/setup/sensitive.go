package setup

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Each entry is one or more words of a column's name, without what separates them.
var (
	secretWords = strings.Fields(`password passwd passphrase pwd pwhash passhash secret token jwt apikey accesskey
		privatekey signingkey encryptionkey authkey sessionkey sessiondata credential salt otp totp recoverycode
		backupcode ssn socialsecurity nationalid taxid passport driverslicense driverlicense cvv cvc cardnumber
		creditcard ccnumber iban bankaccount accountnumber routingnumber`)
	identityWords = strings.Fields(`email phone phonenumber telephone mobile fax msisdn ip ipaddress firstname lastname
		middlename fullname givenname familyname maidenname surname username`)
	personalWords = strings.Fields(`address street postcode postalcode zip zipcode`)
	birthWords    = strings.Fields(`birth birthday birthdate dob dateofbirth`)
	// A name that ends so tells about the thing, and does not hold it.
	aboutWords = strings.Fields(`count type kind status verified confirmed enabled required length provider domain
		subject template country city state brand used limit`)
)

var nameWord = regexp.MustCompile(`\p{Lu}{2,}s?\b|\p{Lu}?\p{Ll}+|\p{Lu}+`)

var acronymEnd = regexp.MustCompile(`(\p{Lu})(\p{Lu}\p{Ll}{2})`)

// guess judges a column by its name and type. It reads no data.
func guess(c schema.Column) (hide bool, mask policy.Mask) {
	words := nameWord.FindAllString(acronymEnd.ReplaceAllString(c.Name, "${1}_$2"), -1)
	if len(words) == 0 || c.Class == schema.Boolean || c.Class == schema.Enum || c.Type == "tinyint(1)" {
		return false, ""
	}
	last := strings.ToLower(words[len(words)-1])
	has := func(known []string) bool {
		for start := range words {
			for end := start + 1; end <= len(words); end++ {
				phrase := strings.ToLower(strings.Join(words[start:end], ""))
				if slices.Contains(known, phrase) || slices.Contains(known, strings.TrimSuffix(phrase, "s")) {
					return true
				}
			}
		}
		return false
	}
	number := c.Class == schema.Integer || c.Class == schema.Decimal || c.Class == schema.Float
	switch {
	case slices.Contains(aboutWords, last):
	case has(birthWords):
		return false, policy.Null
	case c.Class == schema.Date || c.Class == schema.Time || c.Class == schema.Timestamp:
	case last == "id" && (number || c.Class == schema.UUID) && !has([]string{"taxid", "nationalid"}):
	case number && (has([]string{"token"}) || strings.HasSuffix(last, "s")):
	case has(secretWords):
		return true, ""
	case has(identityWords) && (c.Class == schema.Text || c.Class == schema.Integer):
		return false, policy.Hash
	case has(personalWords) && c.Class == schema.Text:
		return false, policy.Redact
	case has(identityWords) || has(personalWords):
		return false, policy.Null
	}
	return false, ""
}

// guessRules protects each column that looks secret or personal. Partitions
// follow their parents, and a view needs no rule where its tables' rules shut it.
func guessRules(c *schema.Catalog) (policy.Rules, *policy.Access) {
	rules := policy.Rules{Allow: []string{"*"}, Tables: map[string]policy.TableRules{}}
	access, _ := policy.Bind(rules, c, nil)
	for _, views := range []bool{false, true} {
		for _, t := range access.Visible().Tables {
			if t.IsView() != views {
				continue
			}
			found := policy.TableRules{Mask: map[string]policy.Mask{}}
			for _, column := range t.Columns {
				if inherited(c, t, column.Name) {
					continue
				}
				if hide, mask := guess(column); hide {
					found.Hide = append(found.Hide, column.Name)
				} else if mask != "" {
					found.Mask[column.Name] = mask
				}
			}
			if len(found.Hide)+len(found.Mask) > 0 {
				rules.Tables[policy.Pattern(c, t.Name)] = found
			}
		}
		access, _ = policy.Bind(rules, c, nil)
	}
	return rules, access
}

func inherited(c *schema.Catalog, t *schema.Table, column string) bool {
	return slices.ContainsFunc(t.Parents, func(name schema.Name) bool { return c.Table(name).Column(column) != nil })
}
