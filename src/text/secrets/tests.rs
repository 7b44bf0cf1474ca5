//! Tests of which names count as secret, and of masking secrets in commands.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn masked(command: &str) -> String {
    mask(command.as_ref()).into_string().unwrap()
}

#[test]
fn tells_secret_names_from_harmless_ones() {
    let secret = "GITHUB_TOKEN OPENAI_API_KEY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN \
                  PGPASSWORD MYSQL_PWD DB_PASS SSHPASS STRIPE_KEY npm_config__authToken clientSecret \
                  SECRET_KEY_BASE GOOGLE_APPLICATION_CREDENTIALS SLACK_WEBHOOK_URL API_KEY_2 GH_PAT";
    for name in secret.split_whitespace() {
        assert!(is_secret_name(name.as_bytes()), "{name}");
    }
    let harmless = "SSH_AUTH_SOCK GIT_AUTHOR_NAME AWS_REGION AWS_PROFILE PWD OLDPWD PATH XAUTHORITY \
                    GIT_ASKPASS KEYBOARD_LAYOUT TOKENIZERS_PARALLELISM MAX_TOKENS PASSWORD_STORE_DIR \
                    AWS_SHARED_CREDENTIALS_FILE SSH_PUBLIC_KEY KEYTIMEOUT MONKEY BYPASS _";
    for name in harmless.split_whitespace() {
        assert!(!is_secret_name(name.as_bytes()), "{name}");
    }
}

#[test]
fn masks_each_way_of_typing_a_secret() {
    // § marks where the secret goes.
    for template in [
        "API_KEY=§ ./deploy",
        "export DB_PASSWORD='§'; run",
        "tool --password § --verbose",
        "tool --api-key=\"§\"",
        "curl -H 'Authorization: Bearer §' https://example.com",
        "curl -H \"Authorization: Basic §\" https://example.com",
        "curl -H 'Authorization:token §' https://example.com",
        "curl -H 'X-Api-Key: §' https://example.com",
        "curl -H 'X-Api-Key:§' https://example.com",
        "curl -s \\\n -u admin:§ https://example.com",
        "curl 'https://example.com/?page=2&access_token=§&x=1'",
        "curl -d '{\"user\":\"a\",\"password\":\"§\"}' https://example.com",
        "curl -d \"{\\\"secret\\\": \\\"§\\\"}\" https://example.com",
        "git clone https://me:§@example.com/a.git",
        "psql postgres://app:§@db/app",
        "psql -c \"alter user app password '§'\"",
        "mysql -u root -p§ app",
        "/usr/bin/mysqldump -p'§' app",
        "sshpass -p § ssh -p 22 host",
        "docker login -u me -p § registry",
        "redis-cli -a § ping",
        "aws configure set aws_secret_access_key §",
        "python3 -c \"token = '§'\"",
    ] {
        assert_eq!(masked(&template.replace('§', "hunter2hunter2")), template.replace('§', "***"));
    }
    assert_eq!(masked("log in with password: swordfish and go"), "log in with password: *** and go");
    assert_eq!(masked("Password:swordfish, token: a1b2c3 then"), "Password:*** token: *** then");
    assert_eq!(masked("PASSWORD='two words' x"), "PASSWORD='***' x");
    assert_eq!(masked(&format!("echo ghp_{} > t", "aB3".repeat(12))), "echo *** > t");
    let pem = |body| format!("echo '-----BEGIN RSA PRIVATE KEY-----{body}-----END RSA PRIVATE KEY-----'");
    assert_eq!(masked(&pem("\nMIIE\nabc=\n")), pem("***"));
}

#[test]
fn leaves_ordinary_commands_and_expansions_alone() {
    for command in [
        "mkdir -p build && cp -p a b; ssh -p 22 host",
        "mysql -p app; mkdir -p x",
        "git commit -m 'fix the password reset'",
        "git commit -m 'token: refresh it early'",
        "sort --key=2 -u file",
        "docker run -u 1000:1000 -p 80:80 image",
        "docker login --password-stdin registry",
        "curl http://localhost:8080/a@b",
        "TOKEN=$(cat file) PASSWORD=\"$OTHER\" run",
        "TOKEN=\"a$(rm -rf src)\"",
        "TOKEN=\"a`rm -rf src`\"",
        "grep -r \"password=\" src; rm \"x\"",
        "pip install sk-learn-extras-for-everyone",
        "cargo test secret::parse",
    ] {
        assert_eq!(masked(command), command);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]
    #[test]
    fn any_mix_of_markers_is_masked_without_a_panic(pieces in prop::collection::vec(prop::sample::select(vec![
        "token", "=", ":", " ", "'", "\"", "\\", "://", "@", "curl", "-u", "-p", "mysql", "Bearer", "by",
        "authorization", "-----BEGIN", " PRIVATE KEY-----", "é", "\n", "--password",
    ]), 0..10)) {
        let command = pieces.concat();
        let result = masked(&command);
        prop_assert!(result == command || result.contains("***"));
    }
}
