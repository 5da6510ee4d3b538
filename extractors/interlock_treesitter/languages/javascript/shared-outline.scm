; The patterns that JavaScript and TypeScript have in common.
(class_declaration name: (_) @name) @definition.class
(program (lexical_declaration (variable_declarator name: (identifier) @name) @definition.variable))
(program (variable_declaration (variable_declarator name: (identifier) @name) @definition.variable))
(export_statement (_ (variable_declarator name: (identifier) @name) @definition.variable @public))
(variable_declarator name: (identifier) @name value: (class) @_class) @definition.class
(variable_declarator name: (identifier) @name value: (arrow_function parameter: (_) @parameters)) @definition.function
(arrow_function parameter: (_) @name @parameter.plain @list)

(export_statement) @public
(class_body (_) @public)
(method_definition ["get" "set"]) @repeatable @opaque
(method_definition "static") @static

(import_statement (import_clause (identifier) @alias @default @name) source: (_) @module) @import
(import_statement (import_clause (namespace_import (identifier) @alias)) source: (_) @module) @import
(import_statement
  (import_clause (named_imports (import_specifier name: (_) @name alias: (_)? @alias)))
  source: (_) @module) @import
(import_statement . source: (_) @module) @import
(export_statement (export_clause (export_specifier name: (_) @name alias: (_)? @alias)) source: (_) @module) @import @passed_on
(export_statement "*" @all source: (_) @module) @import
(export_statement (namespace_export (identifier) @alias) source: (_) @module) @import @passed_on
(_ (variable_declarator
  name: [
    (identifier) @alias
    (object_pattern [(shorthand_property_identifier_pattern) @name (pair_pattern key: (_) @name value: (identifier) @alias)])
  ]
  value: (call_expression function: (identifier) @_require arguments: (arguments . (string) @module))) @import
  (#eq? @_require "require"))
