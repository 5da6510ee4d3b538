[(identifier) (type_identifier)] @reference
(selector_expression operand: (_) @receiver field: (_) @member)
(qualified_type package: (_) @receiver @reference name: (_) @member)
(keyed_element . (literal_element (identifier) @ignore))
(composite_literal
  type: [(type_identifier) (qualified_type)] @receiver
  body: (literal_value (keyed_element . (literal_element (identifier) @member))))

(call_expression function: [(identifier) @callee (selector_expression field: (_) @callee)] arguments: (_) @arguments)
(variadic_argument) @argument.spread
; A lone call may give several values.
(argument_list . (call_expression) @argument.spread .)

[(function_declaration) (method_declaration) (func_literal) (function_type) (method_elem)] @function
(parameter_declaration name: (identifier) @local)
(parameter_declaration name: (identifier) @local type: [(type_identifier) @type (qualified_type) @type (pointer_type (_) @type)])
(variadic_parameter_declaration name: (_) @local)
(type_parameter_declaration name: (identifier) @local)
(var_spec name: (identifier) @local)
(const_spec (identifier) @local)
(short_var_declaration left: (expression_list (identifier) @local))
(short_var_declaration
  left: (expression_list . (identifier) @local .)
  right: (expression_list [(composite_literal type: (_) @type) (unary_expression operand: (composite_literal type: (_) @type))]))
(range_clause left: (expression_list (identifier) @local))
(receive_statement left: (expression_list (identifier) @local))
(type_switch_statement alias: (expression_list (identifier) @local))

(literal_value (keyed_element . (literal_element) @unique.key)) @within
(statement_list (short_var_declaration left: (expression_list . (identifier) @unique.variable .))) @within
(expression_switch_statement value: (_) (expression_case value: (expression_list (_) @unique.case))) @within
