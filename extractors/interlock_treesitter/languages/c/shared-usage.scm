; The patterns that C and C++ have in common.
[(identifier) (type_identifier)] @reference
(field_expression argument: (_) @receiver field: (field_identifier) @member)
(call_expression function: [(identifier) @callee (field_expression field: (_) @callee)] arguments: (_) @arguments)

[(function_definition) (preproc_function_def)] @function
(parameter_declaration declarator: (identifier) @local)
(declaration declarator: (identifier) @local)
(init_declarator declarator: (identifier) @local)
(pointer_declarator declarator: (identifier) @local)
(array_declarator declarator: (identifier) @local)
(preproc_params (identifier) @local)
; Testing for a macro is no use of it.
(preproc_ifdef name: (_) @ignore)
(preproc_defined (identifier) @ignore)

(compound_statement (declaration declarator: [(identifier) @unique.variable (init_declarator declarator: (identifier) @unique.variable)])) @within
(compound_statement (case_statement value: (_) @unique.case)) @within
