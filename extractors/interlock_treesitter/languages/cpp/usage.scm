(qualified_identifier scope: (_) @receiver name: [(identifier) (type_identifier)] @member)
(call_expression function: (qualified_identifier name: (identifier) @callee) arguments: (_) @arguments)
(parameter_pack_expansion) @argument.spread

[(lambda_expression) (template_declaration)] @function
(reference_declarator (identifier) @local)
(optional_parameter_declaration declarator: (identifier) @local)
(for_range_loop declarator: (identifier) @local)
(structured_binding_declarator (identifier) @local)
(type_parameter_declaration (type_identifier) @local)
