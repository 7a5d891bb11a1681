//! Detects private keys and credential files, which are not indexed, and the field names and values that the catalog
//! must not quote.

use std::io::Read;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

/// Size of the blocks that are searched for private keys. Only the first block is searched for credentials.
const BLOCK_BYTES: u64 = 256 << 10;
/// Bytes that are searched twice, so that a key is found across a block boundary or an append.
const OVERLAP_BYTES: u64 = 4 << 10;

const SECRET_WORDS: &str = "pass(?:word|wd|phrase|code)|secret|token|credential|authorization|cookie|\
    (?:api|access|private|signing|encryption|license|account)[-_. ]?key|session[-_. ]?(?:id|key)|connection[-_. ]?string";

/// The end of the name of a setting whose value is a secret.
const SECRET_NAME: &str = "pass(?:word|wd|phrase)|secret|token|(?:api|access|secret|private|account|signing|\
    encryption|subscription|primary|master)[-_]?key";
/// A larger file is assumed to be data, unless its name is that of a settings file.
const MAX_COMMENTED_JSON_BYTES: usize = 16 << 10;

/// The members of a JSON value in which a secret makes the file a credential file.
#[derive(Clone, Copy, PartialEq)]
enum SecretScope {
    KnownFormats,
    /// An array of objects is data, such as a list of users.
    OutsideArrays,
    AllValues,
}

/// Returns a regular expression that is compiled on first use.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
        &*REGEX
    }};
}

/// Returns the reason to ignore a file if `base_name` is that of a key or credential file, with or without a
/// compression, rotation or backup suffix.
pub fn check_file_name(base_name: &str) -> Option<&'static str> {
    let pattern = regex!(
        r"(?x-u)^(?:
            (?:.*[._-])?id_(?:rsa|dsa|ecdsa|ed25519)(?:_[a-z0-9_]+)? | ssh_host_[a-z0-9]+_key
          | .*\.(?:env|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|tfstate|tfvars|tfvars\.json|kubeconfig|htpasswd)
          | \.env\..+ | [._]?(?:netrc|pgpass|htpasswd|git-credentials|npmrc|pypirc|s3cfg)
          | g?shadow-? | kubeconfig | wp-config\.php | client_secret.*\.json
          | (?:.*[._-])?(?:credentials|creds|secrets?)(?:\.(?:json|ya?ml|toml|ini|cfg|conf|properties|xml))?
          | (?:.*[\ ._-])?(?:token|api[_-]?key|passwords?)(?:\.txt)? | (?:credentials|secrets?)\.txt
          | (?:(?:.*[._-])?(?:credentials|creds)|secrets|rootkey|.*_accesskeys|(?:.*[\ ._-])?passwords)
                \.(?:csv|xls[xm]?|ods|db|sqlite3?)
          | (?:credentials|secrets|(?:my[\ _-])?passwords)\.(?:docx|pdf)
          | login\ data | cookies(?:\.sqlite)? | key[34]\.db | logins\.json | access_tokens\.db
        )(?:[.-](?:gz|zst|zstd|xz|bz2|bak|backup|old|orig|[0-9]+)|~)*$"
    );
    pattern
        .is_match(base_name.to_ascii_lowercase().as_bytes())
        .then_some("its name is that of a key or credential file")
}

/// Returns the offset at which [`check_content`] resumes in a file whose first `checked_bytes` passed the check.
pub fn get_resume_offset(checked_bytes: u64) -> u64 {
    if checked_bytes > BLOCK_BYTES { checked_bytes - OVERLAP_BYTES } else { 0 }
}

/// Returns the reason to ignore a file if its decoded `text`, which starts at `offset`, contains a private key or is
/// that of a credential file.
pub fn check_content(base_name: &str, format_name: &str, mut text: impl Read, offset: u64) -> Option<&'static str> {
    // A read error ends the search. The `index` phase reports it.
    let mut read_block = |block: &mut Vec<u8>| {
        (&mut text).take(BLOCK_BYTES).read_to_end(block).is_ok_and(|byte_count| byte_count as u64 == BLOCK_BYTES)
    };
    let mut block = Vec::with_capacity(8 << 10);
    let mut has_more = read_block(&mut block);
    let head = block.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&block);
    if offset == 0 && is_credential_file(base_name, format_name, head) {
        return Some("it contains credentials");
    }
    while !contains_private_key(&block) {
        if !has_more {
            return None;
        }
        block.drain(..block.len() - OVERLAP_BYTES as usize);
        has_more = read_block(&mut block);
    }
    Some("it contains a private key")
}

/// A header counts only if key data follows it, so that logs, documentation and source code can mention the header.
fn contains_private_key(text: &[u8]) -> bool {
    // Literals only: this search reads every byte of every file.
    if !regex!(r#"PRIVATE KEY|PrivateKey|OpenVPN Static|PuTTY-User|AGE-SECRET|kty\\?""#).is_match(text) {
        return false;
    }
    let key = regex!(
        r#"(?xs-u) BEGIN\ [A-Z0-9\ ]*PRIVATE\ KEY(?:\ BLOCK)?\ ?-{4,5} (?:
                (?:[\s"'+,]|\\[rn])* [A-Za-z0-9+/]{40}
              | (?:\s|\\[rn])+ [A-Za-z0-9+/=] (?:[A-Za-z0-9+/=\s]|\\[rn])* -{5}END
              | .{0,300} Proc-Type:\ 4,ENCRYPTED
            )
          | BEGIN\ OpenVPN\ Static\ key\ V1-{5} .{0,300} [0-9a-f]{32}
          | PrivateKey\ *=\ *[A-Za-z0-9+/]{43}= | PuTTY-User-Key-File-[0-9]:\ (?:ssh|ecdsa)- | AGE-SECRET-KEY-1[A-Z0-9]{4}
          | "kty\\?"\s*: [^{}]* "d\\?"\s*:\s*\\?"[\w-]+\\?" | "d\\?"\s*:\s*\\?"[\w-]+\\?" [^{}]* "kty\\?"\s*:"#
    );
    // A log prefix or markup can separate a PEM header from the data. Hex digests and identifiers are not base64 data.
    let is_base64 = |run: &[u8]| {
        [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit].iter().all(|class| run.iter().any(class))
    };
    let has_data_after = |offset: usize| {
        let body = regex!("-END ").split(&text[offset..text.len().min(offset + 400)]).next().unwrap_or_default();
        regex!("[A-Za-z0-9+/]{40,}").find_iter(body).any(|run| is_base64(run.as_bytes()))
    };
    let mut headers = regex!("BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?----").find_iter(text);
    key.is_match(text) || headers.any(|header| has_data_after(header.end()))
}

/// Logs, tables, documents and source code are data even if they quote a credential.
fn is_credential_file(base_name: &str, format_name: &str, head: &[u8]) -> bool {
    let is_configuration = regex!(r"(?i-u)^env(?:$|[._-])|\.(?:cfg|cnf|conf|ini|properties|sh|toml|ya?ml)$")
        .is_match(base_name.as_bytes());
    let is_json = head.trim_ascii_start().starts_with(b"{") || (format_name.starts_with("json") && !head.is_empty());
    match format_name {
        "logs" | "markdown" | "html" | "pdf" | "docx" | "pptx" | "sqlite" => false,
        "csv" | "xlsx" | "xls" | "ods" if has_access_key_header(head) => true,
        "xlsx" | "xls" | "ods" => false,
        _ if is_json => is_credential_json(base_name, head),
        "xml" => has_secret_element(head),
        _ if (is_configuration || is_environment_file(head)) && has_secret_assignment(head) => true,
        "csv" => false,
        name => (is_configuration || matches!(name, "text" | "yaml")) && has_credential_line(head),
    }
}

/// Matches the table that the AWS console exports.
fn has_access_key_header(head: &[u8]) -> bool {
    regex!("^(?:User [Nn]ame,(?:Password,)?)?Access key ID,Secret access key").is_match(head)
}

/// Whether XML has a literal secret in an element, an attribute, a `key` and `value` pair, or a connection string.
fn has_secret_element(head: &[u8]) -> bool {
    let pattern = regex!(&format!(
        r#"(?xi-u) <[\w:.-]*(?:{SECRET_NAME})>\s*(?:<!\[CDATA\[)?([^\s<\]]+)(?:\]\]>)?\s*</
          | (?:{SECRET_NAME})\s*=\s*["']([^\s"']+)["']
          | (?:{SECRET_NAME})["']\s+value\s*=\s*["']([^\s"']+)["']
          | (?:{SECRET_NAME})</(?:name|key)>\s*<(?:value|string)>([^\s<]+)</"#
    ));
    pattern.captures_iter(head).any(|captures| is_literal(captures.extract::<1>().1[0])) || has_connection_secret(head)
}

/// Whether `text` has a connection string or a URL with a literal password or key.
fn has_connection_secret(text: &[u8]) -> bool {
    let pattern = regex!(
        r#"(?xi-u) ;\ *(?:password|pwd|accountkey|sharedaccesskey|accesskey)=([^\s;"'<]+)
          | \b(?:password|pwd)=([^\s;"'<]+); | ://[^\s/:"]*:([^\s/@"]+)@"#
    );
    pattern.captures_iter(text).any(|captures| is_literal(captures.extract::<1>().1[0]))
}

/// Whether `head` is one JSON value with a secret. It may have comments and trailing commas, as .NET settings do.
fn is_credential_json(base_name: &str, head: &[u8]) -> bool {
    if !regex!(r"(?i-u)pass|pwd|secret|token|key|auths|://").is_match(head) {
        return false;
    }
    let strip_extensions = || {
        let text = regex!(r#"(?s-u)("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/"#).replace_all(head, b"$1");
        regex!(r#"(?s-u)("(?:[^"\\]|\\.)*")|,\s*([}\]])"#).replace_all(&text, b"$1$2").into_owned()
    };
    let is_settings_name = regex!("(?i-u)settings|config|cred|secret").is_match(base_name.as_bytes());
    let scope = match () {
        _ if regex!(r"(?i-u)\.(?:jsonl|ndjson|log)\b").is_match(base_name.as_bytes()) => SecretScope::KnownFormats,
        _ if is_settings_name => SecretScope::AllValues,
        _ => SecretScope::OutsideArrays,
    };
    let value = serde_json::from_slice(head).or_else(|error| {
        let may_have_extensions = is_settings_name || head.len() < MAX_COMMENTED_JSON_BYTES;
        if may_have_extensions { serde_json::from_slice(&strip_extensions()) } else { Err(error) }
    });
    value.is_ok_and(|value| has_credential_member(&value, scope))
}

/// Whether each line that is not a comment or a `set` command assigns exactly one variable.
fn is_environment_file(head: &[u8]) -> bool {
    let line_pattern = regex!(r#"(?-u)^(?:|#.*|set .*|(?:export )?\w+=(?:["'].*|[^=]*|\S*(?:\s+#.*)?))$"#);
    head.split(|&byte| byte == b'\n').all(|line| line_pattern.is_match(line.trim_ascii()))
}

/// Whether a line assigns a literal to a name such as `db.password` or `API_TOKEN`, or a URL with a password to any
/// name.
fn has_secret_assignment(head: &[u8]) -> bool {
    let assignment = regex!(
        r#"(?xm-u)^[\ \t]*(?:export\ |-\ )?[\w.-]*(?:
            (?i:pass(?:word|wd|phrase)|_pass|secret|token|(?:api|access|secret|private|signing|encryption)[_-]?key)
                \ *[=:]\ *["']?([^\s"']+)["']?\ *(?:\ \#.*)?\r?$
          | _KEY=["']?([\w+/-]{20})
          | \ *[=:]\ *["']?[\w+]+://[^\s/:]*:([^\s/@]+)@
        )"#
    );
    assignment.captures_iter(head).any(|captures| is_literal(captures.extract::<1>().1[0]))
}

/// Whether `value` can be a secret: not a placeholder, variable reference, path, number, keyword or translated label.
fn is_literal(value: &[u8]) -> bool {
    let non_secret = regex!(r"(?-u)^(?:[0-9.]+|[A-Z][a-z]+|(?i:true|false|yes|no|on|off|null|none|read|write))$");
    // Base64 keys can start with a sign or a slash.
    (value.first().is_some_and(u8::is_ascii_alphanumeric)
        || regex!("(?-u)^[A-Za-z0-9+/]{40}$|^[A-Za-z0-9+/]{40,}=+$").is_match(value))
        && value.iter().all(u8::is_ascii_graphic)
        && !non_secret.is_match(value)
}

/// Matches AWS profiles, kubeconfig, `.npmrc`, `.netrc`, `.git-credentials`, password hashes and Kubernetes Secrets.
fn has_credential_line(head: &[u8]) -> bool {
    let line_pattern = regex!(
        r"(?xm-u)^(?:
            aws_secret_access_key\ *=\ *[\w+/] | \ *client-key-data:\ *[\w+/] | //\S+:_authToken=\w
          | machine\ \S+\s+login\ \S+\s+password\ \w
          | https?://[^\s:/@]+:[^\s/@]+@[^\s/]+\r?$ | [\w.-]+:\$(?:[156y]|2[aby]|apr1)\$
        )"
    );
    line_pattern.is_match(head)
        || (regex!(r"(?m)^kind: Secret\r?$").is_match(head) && regex!("(?m)^(?:data|stringData):").is_match(head))
}

/// Always matches the JSON of cloud service accounts, OAuth clients, Docker logins and Kubernetes Secrets.
fn has_credential_member(value: &Value, scope: SecretScope) -> bool {
    const NAMES: [&str; 5] = ["privatekey", "clientsecret", "refreshtoken", "secretaccesskey", "awssecretaccesskey"];
    let is_credential = |name: &str, member: &Value| {
        let (name, text) =
            (name.to_ascii_lowercase().replace(['_', '-'], ""), member.as_str().unwrap_or("").as_bytes());
        match &*name {
            "auths" => member.is_object(),
            "data" | "stringdata" => value["kind"] == "Secret",
            name if NAMES.contains(&name) => is_literal(text),
            _ if scope == SecretScope::KnownFormats || text.is_empty() => false,
            // The signing key in the settings of a web application.
            "key" => {
                regex!("(?-u)^[!-~]{16,}$").is_match(text)
                    && ["Issuer", "issuer"].iter().any(|name| value.get(name).is_some())
            }
            name if regex!("(?:page|next|continuation|cursor|sync)token$").is_match(name.as_bytes()) => false,
            name => {
                let is_secret_name = regex!(&format!("(?:{SECRET_NAME})$")).is_match(name.as_bytes());
                (is_secret_name && is_literal(text) && !text.eq_ignore_ascii_case(name.as_bytes()))
                    || has_connection_secret(text)
            }
        }
    };
    match value {
        Value::Object(members) => {
            members.iter().any(|(name, member)| is_credential(name, member) || has_credential_member(member, scope))
        }
        Value::Array(items) => {
            scope == SecretScope::AllValues && items.iter().any(|item| has_credential_member(item, scope))
        }
        _ => false,
    }
}

/// Whether the field at `path`, or an object above it, is named like a password or a token.
pub fn is_secret_field(path: &str) -> bool {
    // Short words must be whole words in snake case or camel case: `db_pass` and `dbPass`, but not `passenger`.
    let pattern = regex!(&format!(
        "(?-u)(?i:{SECRET_WORDS}|pwd|jwt|bearer)|(?:(?:^|[^A-Za-z])(?i:pass|pw|pin|otp|auth|salt|psk|cvv)|\
         [a-z](?:Pass|Pw|Pin|Otp|Auth|Salt))(?:$|[^a-z])"
    ));
    pattern.is_match(path.as_bytes())
}

/// Whether `value`, such as a log message or a URL, contains a password or a token.
pub fn contains_secret(value: &str) -> bool {
    let pattern = regex!(&format!(
        r#"(?i-u)(?:{SECRET_WORDS}|\bpass|pwd|\bauth|[?&]key|[?&]sig)\w*["']?\s*[=:]|\bbearer\s|://[^\s/:]*:[^\s/]*@|PRIVATE KEY"#
    ));
    pattern.is_match(value.as_bytes())
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::formats::{ScanOptions, ScanOutcome, scan_file};

    const PREFIX: &str = "2025-03-01T10:00:00Z INFO ";
    const HEADER: &str = "-----BEGIN RSA PRIVATE KEY-----";

    fn is_ignored((file_name, text): &&(&str, String)) -> bool {
        let options = ScanOptions::new(file_name, jiff::civil::Date::ZERO);
        let outcome = scan_file(&mut Cursor::new(text), text.len() as u64, &options).unwrap();
        let ScanOutcome::Readable { parse_options, .. } = outcome else { panic!("{file_name} is not readable") };
        let format_name = if file_name.ends_with(".xml") { "xml" } else { parse_options.get_format_name() };
        check_content(file_name, format_name, text.as_bytes(), 0).is_some()
    }

    #[test]
    fn check_file_name_matches_only_keys_and_credentials() {
        let secret = "id_rsa,id_ed25519_work,id_rsa.old.gz,prod.ENV,.env.local,a.key.1,db-secrets.yml,credentials,\
            secret.json,token,.vault-token,api_key.txt,db_password,Browser Passwords.csv,a.tfvars.json,rootkey.csv,\
            aws_creds.json,Passwords.xlsx,cookies.sqlite,Login Data";
        assert_eq!(secret.split(',').find(|name| check_file_name(name).is_none()), None);
        let public =
            "id_rsa.pub,cert.pem,secrets.md,credentials.log,environment.csv,keys.csv,monkey,tokens.txt,token.py";
        assert_eq!(public.split(',').find(|name| check_file_name(name).is_some()), None);
    }

    #[test]
    fn check_content_matches_keys_and_credentials() {
        let data = "Fake0".repeat(13);
        let files = [
            ("a.log", format!("{PREFIX}{HEADER}\n{PREFIX}{data}\n")),
            ("a.md", format!("> {HEADER}\n> {data}\n")),
            ("a.html", format!("<html>{HEADER}<br>{data}")),
            ("a.csv", format!("id,key\n{}2,\"{HEADER}\n{data}\"\n", "1,none\n".repeat(50_000))),
            ("wg0.txt", format!("[Interface]\nPrivateKey = {}=\n", &data[..43])),
            ("ta.txt", format!("-----BEGIN OpenVPN Static key V1-----\n{}\n", "fa4e".repeat(8))),
            ("jwk.json", r#"{"keys": [{"d": "fake", "e": "AQAB", "kty": "RSA"}]}"#.into()),
            ("jwk.jsonl", r#"{"kty":"EC","d":"fake"}"#.into()),
            ("k8s.json", r#"{"kind": "Secret", "data": {"a": "fake"}}"#.into()),
            ("azure.json", r#"{"tenantId": "1", "aadClientId": "2", "aadClientSecret": "fake~1"}"#.into()),
            ("azure.json", r#"{"appId": "1", "password": "fake~1", "tenant": "2"}"#.into()),
            ("appsettings.json", "// db\n{\"ConnectionStrings\": {\"Main\": \"Server=a;Password=fake1\",},\n}".into()),
            ("appsettings.json", r#"{"Jwt": {"Key": "fake-fake-fake-fake", "Issuer": "a"}}"#.into()),
            ("appsettings.json", r#"{"Sinks": [{"Args": {"apiKey": "fake1"}}], "Level": 1}"#.into()),
            ("aws.json", format!(r#"{{"accessKey": "FAKE", "secretKey": "/{}"}}"#, &data[..39])),
            ("settings.xml", "<server><password>fake1</password></server>".into()),
            ("web.xml", r#"<a><add key="ApiKey" value="fake1"/></a>"#.into()),
            ("k8s.yaml", "kind: Secret\nstringData:\n  a: fake\n".into()),
            ("my.cnf", "[client]\npassword=fake\n".into()),
            ("database.yml", "production:\n  password: fake # rotate\n".into()),
            ("app.properties", "db.url=postgres://app:fake@db/app\n".into()),
            ("production", "set -a\nport=1\nAPI_TOKEN='fake'\n".into()),
        ];
        assert_eq!(files.iter().find(|file| !is_ignored(file)).map(|file| file.0), None);
    }

    #[test]
    fn check_content_accepts_logs_and_source_that_mention_secrets() {
        let files = [
            ("a.log", format!("{PREFIX}a\n{PREFIX}b\n{PREFIX}manifest:\nkind: Secret\ndata:\n")),
            ("b.log", format!("{PREFIX}expected {HEADER}\nCause: none\n{PREFIX}commit {}\n", "0a".repeat(20))),
            ("c.log", "TIME=2025-03-01T10:00:00 USER=bob AUTH=ok TOKEN=refreshed\n".repeat(5)),
            ("a.py", "MAX_TOKENS = 512\nSORT_KEY = \"name\"\n".into()),
            ("b.py", "connect(\naws_secret_access_key=key,\n)\n".into()),
            ("a.sh", "TOKEN=$1\nPASSWORD=\"\"\n".into()),
            ("a.conf", "TOKENIZER=bert\nSORT_KEY=name\nuse_token=true\n".into()),
            ("a.rst", "Run this::\n\n  export AWS_SECRET_ACCESS_KEY=<your key>\n".into()),
            ("a.yaml", "patches:\n- target:\n    kind: Secret\n".into()),
            ("en.yml", "login:\n  password: Password\n".into()),
            ("en.json", r#"{"clientSecret": "Client secret", "refresh-token": "^1.0.0"}"#.into()),
            ("page.json", r#"{"users": [{"name": "a", "password": "fake1"}], "nextPageToken": "a1"}"#.into()),
            ("appsettings.json", r#"{"Db": "Server=a;Password=${DB}", "ApiKey": "", "MaxTokens": "5"}"#.into()),
            ("pom.xml", "<a><password>${env.PASSWORD}</password><url>https://a.example:80/</url></a>".into()),
            ("jwks.json", r#"{"keys": [{"kty": "RSA", "e": "AQAB"}], "d": "x"}"#.into()),
        ];
        assert_eq!(files.iter().find(is_ignored), None);
    }

    #[test]
    fn is_secret_field_matches_only_passwords_and_tokens() {
        let secret = ["password", "user.PasswordHash", "dbPass", "DB_PASS", "x-api-key", "apiKey", "auth.id", "pin"];
        assert_eq!(secret.into_iter().find(|name| !is_secret_field(name)), None);
        let public = ["passenger", "author", "shipping", "key", "user_id", "bypass"];
        assert_eq!(public.into_iter().find(|name| is_secret_field(name)), None);
    }
}
