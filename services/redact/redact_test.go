package redact

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestMask(t *testing.T) {
	env := map[string]string{"API_TOKEN": `s3"cr'et-value`, "DB_PASSWORD": "hunter22", "COLOR": "yellow", "USE_AUTH": "true"}
	for command, want := range map[string]string{
		`login hunter22 yellow true`:                            `login # yellow true`,
		`login 's3"cr'\''et-value'`:                             `login '#'`,
		`TOKEN=abcd1234 make; echo abcd1234`:                    `TOKEN=# make; echo #`,
		`PW=ab tar ab`:                                          `PW=# tar ab`,
		`export MY_SECRET='a b; c' && ls`:                       `export MY_SECRET='#' && ls`,
		`X_KEY="a \" b" ls`:                                     `X_KEY="#" ls`,
		`X_KEY=$'a b' ls`:                                       `X_KEY=$'#' ls`,
		`X_KEY=a\ b ls`:                                         `X_KEY=# ls`,
		`X_KEY='a'"b" ls`:                                       `X_KEY='#'"#" ls`,
		`sh -c 'TOKEN="a b" run'`:                               `sh -c 'TOKEN="#" run'`,
		`sh -c "TOKEN=\"a b\" run"`:                             `sh -c "TOKEN=\"#\" run"`,
		`docker run -e "TOKEN=abc" image`:                       `docker run -e "TOKEN=#" image`,
		`env 'TOKEN=a b c' run`:                                 `env 'TOKEN=#' run`,
		"# don't\nTOKEN='a b' run":                              "# don't\nTOKEN='#' run",
		`mysql --password=abc db`:                               `mysql --password=# db`,
		`$env:GH_TOKEN = "a b"; gh`:                             `$env:GH_TOKEN = "#"; gh`,
		`curl 'https://x.test/?api_key=abc&page=2'`:             `curl 'https://x.test/?api_key=#&page=2'`,
		`git clone https://me:pa55@x.test/repo`:                 `git clone https://me:#@x.test/repo`,
		`curl -H "Authorization: Bearer a.b" x.test`:            `curl -H "Authorization: Bearer #" x.test`,
		`gh ghp_0123456789abcdefghij status`:                    `gh # status`,
		`TOKEN="abc$(make it)" run`:                             `TOKEN="#$(make it)" run`,
		`mysql -uroot -pabc db`:                                 `mysql -uroot -p# db`,
		`/bin/mysqldump -p'a b' db`:                             `/bin/mysqldump -p'#' db`,
		`sshpass -p abc ssh -p 22 x`:                            `sshpass -p # ssh -p 22 x`,
		`docker login -u me -p abc`:                             `docker login -u me -p #`,
		`curl 'x.test?a&b' -u me:abc`:                           `curl 'x.test?a&b' -u me:#`,
		`curl --user "me:a b" x.test`:                           `curl --user "me:#" x.test`,
		`tool --api-key abc --db-password "d e"`:                `tool --api-key # --db-password "#"`,
		`mysql -p db; mkdir -pv a`:                              ``,
		`mysql -p"$PW" db`:                                      ``,
		`curl -u me x.test`:                                     ``,
		`tool --password --verbose --no-token a --token-file b`: ``,
		`TOKEN=$(cat file) run`:                                 ``,
		`TOKEN="$(cat file)" run`:                               ``,
		"TOKEN=`cat file` run":                                  ``,
		`TOKEN=$other run`:                                      ``,
		`TOKEN="$other" run`:                                    ``,
		`echo "TOKEN="; rm x; echo "y"`:                         ``,
		`echo 'TOKEN='; rm x; echo 'y'`:                         ``,
		`echo "TOKEN=a"; rm x; echo "y"`:                        `echo "TOKEN=#"; rm x; echo "y"`,
		`USE_AUTH=1 sort --key=2 KEY_FILE=/etc/k.pem`:           ``,
		`curl https://x.test:8080/a@b`:                          ``,
	} {
		if want = strings.ReplaceAll(strings.Replace(want, "# don", "\x00", 1), "#", Hidden); want == "" {
			want = command
		}
		if got := Find(command, env).Mask(command); got != strings.Replace(want, "\x00", "# don", 1) {
			t.Errorf("%s\nbecame %s", command, got)
		}
	}
	if got := Find("", env).Mask(fmt.Sprintf("denied: %q", env["API_TOKEN"])); got != `denied: "`+Hidden+`"` {
		t.Errorf("a quoted secret became %s", got)
	}
}

func TestAnyMixOfQuotesKeepsAKnownSecretOut(t *testing.T) {
	parts := []string{"TOKEN=", "$env:PW", " = ", "'", `"`, `\`, "$", "$(", "`", " ", "é", "abcd", "://", ":", "@", "Bearer ", "env ", "zyxwvu"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		var text string
		for range random.IntN(10) {
			text += parts[random.IntN(len(parts))]
		}
		if masked := Find(text, map[string]string{"TOKEN": "zyxwvu"}).Mask(text); strings.Contains(masked, "zyxwvu") || !utf8.ValidString(masked) {
			t.Fatalf("%q became %q", text, masked)
		}
	}
}
