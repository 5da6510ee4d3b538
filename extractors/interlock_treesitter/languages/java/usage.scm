[(identifier) (type_identifier)] @reference
(field_access object: (_) @receiver field: (identifier) @member)
(method_invocation object: (_) @receiver name: (_) @member)
(method_reference . (_) @receiver (identifier) @member .)
(scoped_type_identifier . (_) @receiver (type_identifier) @member .)
(scoped_identifier name: (_) @ignore)
(element_value_pair key: (_) @ignore)
(switch_label (identifier) @ignore)

(method_invocation name: (_) @callee arguments: (_) @arguments)
(object_creation_expression
  type: [(type_identifier) @callee (generic_type (type_identifier) @callee)]
  arguments: (_) @arguments)

[(method_declaration) (constructor_declaration) (lambda_expression) (static_initializer)] @function
(formal_parameter name: (identifier) @local)
(formal_parameter type: [(type_identifier) (generic_type)] @type name: (identifier) @local)
(variable_declarator name: (identifier) @local)
(local_variable_declaration type: [(type_identifier) (generic_type)] @type (variable_declarator name: (identifier) @local))
(type_parameter (type_identifier) @local)
(catch_formal_parameter name: (identifier) @local)
(enhanced_for_statement name: (identifier) @local)
(resource name: (identifier) @local)
(instanceof_expression name: (identifier) @local)
(type_pattern (identifier) @local)
(inferred_parameters (identifier) @local)
(lambda_expression parameters: (identifier) @local)

(block (local_variable_declaration (variable_declarator name: (identifier) @unique.variable))) @within
(switch_block (_ (switch_label (_) @unique.case))) @within
