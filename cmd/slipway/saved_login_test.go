package main

import "testing"

func TestTheSavedTokenGoesOnlyToTheSavedURL(t *testing.T) {
	data, saved := t.TempDir(), login{URL: "http://127.0.0.1:7420", Token: "saved", Team: "research"}
	if err := saved.save(data); err != nil {
		t.Fatal(err)
	}
	for given, want := range map[login]login{
		{}:                     saved,
		{URL: saved.URL + "/"}: saved,
		{Token: "given\n"}:     {saved.URL, "given", "research"},
		{URL: "https://other.example.com", Token: "given"}: {URL: "https://other.example.com", Token: "given"},
		{URL: "https://other.example.com"}:                 {},
	} {
		got, err := findLogin(data, func(name string) string {
			return map[string]string{"SLIPWAY_URL": given.URL, "SLIPWAY_TOKEN": given.Token}[name]
		})
		if (err != nil) != (want == login{}) || err == nil && got != want {
			t.Errorf("%+v gave %+v, %v", given, got, err)
		}
	}
}
