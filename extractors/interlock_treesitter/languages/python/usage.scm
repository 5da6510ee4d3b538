(identifier) @reference
(attribute object: (_) @receiver attribute: (_) @member)
(assignment left: [(attribute attribute: (_) @binds) (pattern_list (attribute attribute: (_) @binds))])

(call function: [(identifier) @callee (attribute attribute: (_) @callee)] arguments: (argument_list) @arguments)
(keyword_argument name: (_) @name @ignore) @argument.keyword
[(list_splat) (dictionary_splat)] @argument.spread

[(function_definition) (lambda) (list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @function
(parameters (identifier) @local)
(lambda_parameters (identifier) @local)
(default_parameter name: (identifier) @local)
(typed_default_parameter name: (identifier) @local)
(typed_parameter . (identifier) @local)
(typed_parameter . (identifier) @local type: (type [(identifier) (attribute) (string)] @type))
(list_splat_pattern (identifier) @local)
(dictionary_splat_pattern (identifier) @local)
(assignment left: (identifier) @local)
(assignment left: (identifier) @local right: (call function: [(identifier) (attribute)] @type) (#match? @type "(^|\\.)_?[A-Z]\\w*$"))
(pattern_list (identifier) @local)
(tuple_pattern (identifier) @local)
(list_pattern (identifier) @local)
(for_statement left: (identifier) @local)
(for_in_clause left: (identifier) @local)
(named_expression name: (_) @local)
(as_pattern_target [(identifier) @local (tuple (identifier) @local) (list (identifier) @local)])
(case_pattern (dotted_name . (identifier) @local .))

(dictionary (pair key: [(string) (integer) (identifier) (attribute)] @unique.key)) @within
(argument_list (keyword_argument name: (_) @unique.argument)) @within
