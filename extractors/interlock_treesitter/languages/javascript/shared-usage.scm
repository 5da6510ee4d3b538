; The patterns that JavaScript and TypeScript have in common.
[(identifier) (shorthand_property_identifier)] @reference
(member_expression object: (_) @receiver property: (_) @member)
(assignment_expression left: (member_expression property: (_) @binds))
(export_specifier alias: (_) @local)

(call_expression function: [(identifier) @callee (member_expression property: (_) @callee)] arguments: (arguments) @arguments)
(new_expression constructor: [(identifier) @callee (member_expression property: (_) @callee)] arguments: (arguments) @arguments)
(spread_element) @argument.spread

[(function_declaration) (generator_function_declaration) (function_expression) (generator_function) (arrow_function) (method_definition)] @function
(function_expression name: (_) @local)
(arrow_function parameter: (_) @local)
(variable_declarator name: (identifier) @local)
(variable_declarator name: (identifier) @local value: (new_expression constructor: (identifier) @type))
(shorthand_property_identifier_pattern) @local
(pair_pattern value: (identifier) @local)
(array_pattern (identifier) @local)
(rest_pattern (identifier) @local)
(assignment_pattern left: (identifier) @local)
(for_in_statement left: (identifier) @local)
(catch_clause parameter: (identifier) @local)

(object [(pair key: [(property_identifier) (string) (number)] @unique.key) (shorthand_property_identifier) @unique.key]) @within
(statement_block (lexical_declaration (variable_declarator name: (identifier) @unique.variable))) @within
(object_pattern (shorthand_property_identifier_pattern) @unique.variable) @within
(switch_body (switch_case value: (_) @unique.case)) @within
