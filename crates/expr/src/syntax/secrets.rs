//! Expands the shorthands for a secret: `op.VAULT.ITEM.FIELD` and `sops.PATH`, also after `secret.`.

use super::lexer::{PositionedToken, Token};

/// Makes such an expression a call of `secret`. Its parts may hold a `-`, so they are read from the text.
pub fn expand_shorthand(tokens: &mut Vec<PositionedToken>, text: &str) {
    let Some(mut parts) = parts(text.trim()) else {
        return;
    };
    if parts.len() > 1 && ["secret", "secrets"].contains(&&*parts[0]) {
        parts.remove(0);
    }
    let arguments = match &parts[..] {
        [op, vault, item, field] if op == "op" => [vault.clone(), item.clone(), field.clone()],
        [sops, path @ ..] if sops == "sops" && !path.is_empty() => {
            [sops.clone(), path.join("."), String::new()]
        }
        _ => return,
    };
    let at = tokens.first().map_or(0, |(at, _)| *at);
    let arguments = arguments.map(|it| [Token::Literal(it.into()), Token::Sign(",")]);
    let call = [Token::Word("secret".into()), Token::Sign("(")].into_iter();
    let call = call
        .chain(arguments.into_iter().flatten())
        .chain([Token::Sign(")"), Token::End]);
    *tokens = call.map(|token| (at, token)).collect();
}

fn parts(mut text: &str) -> Option<Vec<String>> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let (part, rest) = match text.strip_prefix('[') {
            Some(inside) => {
                let quote = inside.chars().next().filter(|it| "'\"".contains(*it))?;
                let (part, rest) = inside[1..].split_once(quote)?;
                (part, rest.strip_prefix(']')?)
            }
            None => {
                let end = text.find(|it: char| !it.is_alphanumeric() && !"_-".contains(it));
                text.split_at(end.unwrap_or(text.len()))
            }
        };
        parts.push(Some(part).filter(|it| !it.is_empty())?.to_owned());
        text = rest.strip_prefix('.').unwrap_or(rest);
    }
    Some(parts)
}
