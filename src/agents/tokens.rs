//! Just enough shell lexing to take apart the wrappers that agents generate.

/// One token of shell text.
#[derive(Debug, PartialEq, Eq)]
pub enum Token {
    /// A word with its quotes taken off. `expands` says whether the shell would substitute anything in it.
    Word { text: Vec<u8>, expands: bool },
    /// A run of `&`, `|`, `;`, parentheses and line feeds.
    Separator(Vec<u8>),
    /// `<`, `>|`, `2>&` and the like, without the target.
    Redirect(Vec<u8>),
}

impl Token {
    /// The word, if the shell would take it exactly as it stands.
    pub fn literal(&self) -> Option<&[u8]> {
        match self {
            Self::Word { text, expands: false } => Some(text),
            _ => None,
        }
    }

    pub fn is(&self, wanted: &str) -> bool {
        let (Self::Word { text, .. } | Self::Separator(text) | Self::Redirect(text)) = self;
        text == wanted.as_bytes()
    }
}

/// Splits shell text into tokens. Returns `None` if a quote is left open.
pub fn split(mut rest: &[u8]) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    while let Some(&first) = rest.first() {
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        if first == b' ' || first == b'\t' {
            rest = &rest[1..];
        } else if first == b'#' {
            take_while(&mut rest, |byte| byte != b'\n');
        } else if is_separator(first) {
            tokens.push(Token::Separator(take_while(&mut rest, is_separator).to_vec()));
        } else if matches!(rest.get(digits), Some(b'<' | b'>')) {
            rest = &rest[digits..];
            tokens.push(Token::Redirect(take_while(&mut rest, |byte| b"<>&|".contains(&byte)).to_vec()));
        } else {
            tokens.push(word(&mut rest)?);
        }
    }
    Some(tokens)
}

fn is_separator(byte: u8) -> bool {
    b"&|;()\n".contains(&byte)
}

fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|byte| wanted(**byte)).count());
    *rest = after;
    taken
}

fn word(rest: &mut &[u8]) -> Option<Token> {
    let (mut text, mut expands, mut in_double_quotes) = (Vec::new(), false, false);
    while let Some(&byte) = rest.first() {
        if !in_double_quotes && (is_separator(byte) || b" \t<>".contains(&byte)) {
            break;
        }
        *rest = &rest[1..];
        match byte {
            b'"' => in_double_quotes = !in_double_quotes,
            b'\'' if !in_double_quotes => {
                text.extend(take_while(rest, |byte| byte != b'\''));
                rest.split_off_first()?;
            }
            b'\\' => match *rest.split_off_first()? {
                b'\n' => {}
                next if in_double_quotes && !b"$`\"\\".contains(&next) => text.extend([byte, next]),
                next => text.push(next),
            },
            _ => {
                expands |= byte == b'$' || byte == b'`';
                text.push(byte);
            }
        }
    }
    (!in_double_quotes).then_some(Token::Word { text, expands })
}

/// The script in a line that ends with `-c 'SCRIPT'`.
pub fn last_script(tokens: &[Token]) -> Option<Vec<u8>> {
    let [.., flag, script] = tokens else { return None };
    (flag.is("-c") || flag.is("-lc")).then_some(script.literal()?.to_vec())
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| *byte == b'/').next().unwrap_or(path)
}

pub fn is_one_of(word: &[u8], names: &[&str]) -> bool {
    names.iter().any(|name| name.as_bytes() == word)
}

pub fn contains(text: &[u8], part: &str) -> bool {
    text.windows(part.len()).any(|window| window == part.as_bytes())
}
