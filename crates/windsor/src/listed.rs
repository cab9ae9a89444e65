//! The entries of `sources`.

use windlass_blueprint::{Place, document::Fields, remote::Address};
use windlass_expr::Value;

use crate::model;

#[derive(Clone)]
pub struct Listed {
    pub name: String,
    pub place: Place,
    /// Without one, it is the project's own files.
    pub address: Option<Address>,
    pub path_prefix: String,
    pub install: Option<Value>,
    pub crds: Vec<Value>,
}

impl Listed {
    pub fn read(fields: &mut Fields<'_, '_>) -> Option<Self> {
        let name = fields.required("name");
        let read = Self {
            place: fields.node.place.clone(),
            address: Address::read(fields),
            path_prefix: fields
                .text("pathPrefix")
                .unwrap_or_else(|| "terraform".to_owned()),
            install: model::text(fields, "install"),
            crds: model::texts(fields, "crds"),
            name: name.clone().unwrap_or_default(),
        };
        name.map(|_| read)
    }
}
