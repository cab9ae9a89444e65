use super::*;
use crate::template::Template;

const HEAD: &str =
    "Parameters: {Env: {Type: String}}\nResources:\n  Bucket: {Type: AWS::S3::Bucket}\n";

/// With every variable set to `V`.
fn filled(text: &str) -> String {
    let mut value = Value::from(text);
    escape_fn_sub(&mut value);
    let template = Template::parse(value.as_str().unwrap()).unwrap();
    template.expand(&|_| Some("V")).unwrap()
}

#[test]
fn a_name_that_the_template_defines_is_cloudformations_in_every_form_of_the_call() {
    for line in [
        "A: !Sub é-${Env}-${Bucket}",
        "A: !Sub '${Bucket.Arn} ${AWS::Region} ${!Literal} ${ Env }'",
        "A: !Sub |\n  é\n  ${Env}\nB: 1",
        "A: {'Fn::Sub': '${Env}'}",
        "A:\n  Fn::Sub:\n    - ${Own}-${Env}\n    - Own: !Sub ${Env}",
        "A: !Sub ['${Own}', {Own: 1}]",
        "Fn::ForEach::Loop: [Item, [a], {A: !Sub '${Item}'}]",
        "Transform: AWS::Serverless-2016-10-31\nA: !Sub ${ServerlessRestApi}",
    ] {
        let template = format!("{HEAD}{line}");
        assert_eq!(filled(&template), template);
    }
    let json = "{\n\t\"Resources\": {\"B\": {\"Name\": {\"Fn::Sub\": \"${Env}\"}}},\n\t\"Parameters\": {\"Env\": {}}\n}";
    assert_eq!(filled(json), json);
}

#[test]
fn any_other_placeholder_is_a_variable() {
    for (line, expected) in [
        ("A: !Sub ${Other}-${Env}", "A: !Sub V-${Env}"),
        ("A: !Sub $${Env}-$${Other}", "A: !Sub ${Env}-${Other}"),
        ("A: !Sub ${Env:-a.b}-${Env,,}", "A: !Sub V-v"),
        ("A: !Sub ${Type}", "A: !Sub V"),
        (
            "A: {Default: ${Env}, B: !Sub '${Env}'}",
            "A: {Default: V, B: !Sub '${Env}'}",
        ),
        (
            "A: !Sub ['${Own}', {Own: '${Env}'}]\nB: !Sub ${Own}",
            "A: !Sub ['${Own}', {Own: 'V'}]\nB: !Sub V",
        ),
        ("${More}\nA: !Sub ${Env}", "V\nA: !Sub ${Env}"),
    ] {
        assert_eq!(
            filled(&format!("{HEAD}{line}")),
            format!("{HEAD}{expected}")
        );
    }
    assert_eq!(
        filled("Env: Resources\nA: !Sub ${Env}"),
        "Env: Resources\nA: !Sub V"
    );
}
