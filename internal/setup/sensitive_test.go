package setup

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/schema"
)

func TestGuess(t *testing.T) {
	for _, c := range []struct {
		class       schema.Class
		want, names string
	}{
		{schema.Text, "hide", "ssn password_hash encryptedPassword APIKey api_keys reset_token TaxId card_number SSN2"},
		{schema.Text, "hash", "email EmailAddress contact_emails last_sign_in_ip phone2 first_name userName"},
		{schema.Text, "redact", "address_line_1 billing_street postal_code"},
		{schema.Text, "", "name description secretary shipping ship_country token_type email_domain address_city _ 名前"},
		{schema.Integer, "", "address_id token_id prompt_tokens email_count emails_sent_count"},
		{schema.Integer, "hide", "ssn cvv tax_id"},
		{schema.Timestamp, "", "password_changed_at email_confirmed_at"},
		{schema.Boolean, "", "has_password"},
		{schema.Date, "null", "dob date_of_birth BirthDate"},
		{schema.Other, "null", "ip_address"},
	} {
		for name := range strings.FieldsSeq(c.names) {
			hide, got := guess(schema.Column{Name: name, Class: c.class})
			if hide {
				got = "hide"
			}
			if string(got) != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		}
	}
}
