# Kingfisher's own rules know each service's token format. These cover credentials that have none.
rules:
  - id: interlock.assigned
    name: A value with a digit, given for a name such as password
    pattern: '(?i)(?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret|signing)[_ -]?key)["''`]?[ \t]{0,3}(?:=>|:=|=|:|[ \t]is[ \t])[ \t]{0,3}["''`]?([^\s"''`,;()<>{}\[\]$]{7,})(?:[\s"''`,;)]|$)'
    pattern_requirements: { min_digits: 1 }
    min_entropy: 2.0
  - id: interlock.quoted
    name: A quoted value given for a password
    pattern: '(?i)(?:passw(?:or)?d|passphrase)["'']?[ \t]{0,3}(?:=>|:=|=|:|[ \t]is[ \t])[ \t]{0,3}["'']([^"''\n$<{][^"''\n]{3,})["'']'
  - id: interlock.variable
    name: A value given for an environment variable such as DB_PASSWORD
    pattern: '(?:PASSW(?:OR)?D|SECRET|TOKEN|_KEY)=([^\s"''`,;()<>{}\[\]$]{6,})'
  - id: interlock.authorization
    name: An HTTP authorization header
    pattern: '(?i)(?:bearer|authorization:[ \t]{0,3}(?:basic|token))[ \t]([a-z0-9._~+/=-]{20,})'
    min_entropy: 3.5
  - id: interlock.aws-key-id
    name: An AWS access key id without its secret
    pattern: '\b((?:AKIA|ASIA)[A-Z0-9]{16})\b'
  - id: interlock.prefixed
    name: A token with a well-known prefix, even if it is cut short or mistyped
    pattern: '\b((?:gh[pousr]_|github_pat_|glpat-|[rs]k_live_|sk-(?:ant|proj)-|xox[abprs]-)[A-Za-z0-9_-]{16,}|sk-[A-Za-z0-9]{20,})'
  - id: interlock.url
    name: A password in a URL, whatever the host
    pattern: '://[^\s:/@]*:([^\s/@$<{*][^\s/@]{2,})@'
