[(identifier) (type_identifier)] @reference
(field_expression value: (_) @receiver field: (identifier) @member)
(infix_expression left: (_) @receiver operator: (identifier) @member)
(stable_type_identifier . (_) @receiver (type_identifier) @member .)
(package_identifier (identifier) @ignore)

(call_expression function: [(identifier) @callee (field_expression field: (_) @callee)] arguments: (arguments) @arguments)
(instance_expression . (type_identifier) @callee arguments: (_) @arguments)
(arguments (assignment_expression left: (identifier) @name @ignore) @argument.keyword)
(arguments (vararg) @argument.spread)

[(function_definition) (function_declaration) (lambda_expression) (case_clause) (block) (for_expression)] @function
(parameter name: (_) @local)
(parameter name: (_) @local type: [(type_identifier) (generic_type)] @type)
(binding name: (_) @local)
(lambda_expression parameters: (identifier) @local)
[(val_definition pattern: (identifier) @local) (var_definition pattern: (identifier) @local)]
(val_definition pattern: (identifier) @local type: [(type_identifier) (generic_type)] @type)
(enumerator . (identifier) @local)
(tuple_pattern (identifier) @local)
((_ pattern: (identifier) @local) (#match? @local "^[a-z]"))
(type_parameters name: (_) @local)

(block (val_definition pattern: (identifier) @unique.variable)) @within
