//! Writes the proxy's replies and reads moto's.

use std::fmt::Display;

use roxmltree::Document;

/// An XML fragment: a sequence of elements, as text.
#[derive(Clone, Debug, Default)]
pub struct Xml(pub String);

impl Xml {
    pub fn nest(mut self, name: &str, content: Self) -> Self {
        self.0 += &format!("<{name}>{}</{name}>", content.0);
        self
    }

    pub fn text(self, name: &str, text: impl Display) -> Self {
        self.nest(name, Self::escaped(text))
    }

    pub fn optional(self, name: &str, text: Option<impl Display>) -> Self {
        match text {
            Some(text) => self.text(name, text),
            None => self,
        }
    }

    pub fn list(self, name: &str, members: impl IntoIterator<Item = Self>) -> Self {
        let add = |list: Self, member| list.nest("member", member);
        self.nest(name, members.into_iter().fold(Self::default(), add))
    }

    pub fn escaped(text: impl Display) -> Self {
        let text = text.to_string().replace('&', "&amp;");
        Self(text.replace('<', "&lt;").replace('>', "&gt;"))
    }

    /// The whole reply to a call, with this as its result.
    pub fn answering(self, action: &str) -> Self {
        let result = Self::default().nest(&format!("{action}Result"), self);
        Self::default().nest(&format!("{action}Response"), result)
    }

    /// The text of the first element of that name, at any depth.
    pub fn find(&self, name: &str) -> Option<String> {
        let document = Document::parse(&self.0).ok()?;
        let element = document.descendants().find(|it| it.has_tag_name(name))?;
        Some(element.text().unwrap_or_default().into())
    }

    /// These fields of each member of that list. A missing field is empty.
    pub fn rows<const N: usize>(&self, list: &str, fields: [&str; N]) -> Vec<[String; N]> {
        let Ok(document) = Document::parse(&self.0) else {
            return Vec::new();
        };
        let lists = document.descendants().filter(|it| it.has_tag_name(list));
        let members = lists.flat_map(|it| it.children().filter(|it| it.is_element()));
        let rows = members.map(|member| {
            fields.map(|field| {
                let field = member.children().find(|it| it.has_tag_name(field));
                field.and_then(|it| it.text()).unwrap_or_default().into()
            })
        });
        rows.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_value_comes_back_as_text() {
        let member = Xml::default().text("Key", "<a> & b");
        let reply = Xml::default().list("Tags", [member]).answering("List");
        assert_eq!(reply.rows("Tags", ["Key", "Value"]), [["<a> & b", ""]]);
    }
}
