(package_clause (_) @package)
(function_declaration name: (_) @name type_parameters: (_)? @generics parameters: (_) @parameters result: (_)? @returns) @definition.function
((function_declaration name: (_) @_name) @repeatable (#eq? @_name "init"))
(method_declaration
  receiver: (parameter_list (parameter_declaration type: [(pointer_type (_) @owner) (type_identifier) @owner (generic_type) @owner]))
  name: (_) @name parameters: (_) @parameters result: (_)? @returns) @definition.function
(method_elem name: (_) @name parameters: (_) @parameters result: (_)? @returns) @definition.method

(type_spec name: (_) @name) @definition.type
(type_alias name: (_) @name type: (_) @_aliased) @definition.type
(type_alias type: (_) @base) @derived
(type_spec name: (_) @name type: (struct_type) @_body) @definition.struct
(type_spec name: (_) @name type: (interface_type) @_body) @definition.interface
(type_spec type: (struct_type (field_declaration_list (field_declaration name: (_) @name) @definition.field)))
(type_spec type: (struct_type (field_declaration_list (field_declaration !name type: (_) @base)))) @derived
(type_spec type: (interface_type (type_elem (_) @base))) @derived
(source_file (const_declaration (const_spec (identifier) @name) @definition.constant))
(source_file (var_declaration (var_spec name: (identifier) @name) @definition.variable))
(source_file (var_declaration (var_spec_list (var_spec name: (identifier) @name) @definition.variable)))

(parameter_declaration name: (identifier) @name) @parameter.plain
(parameter_declaration !name) @parameter.plain
(variadic_parameter_declaration name: (_)? @name) @parameter.rest

(import_spec !name path: (_) @module) @import
(import_spec name: [(package_identifier) @alias (dot) @all (blank_identifier) @unbound] path: (_) @module) @import
