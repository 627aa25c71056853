import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default defineConfig(
  { ignores: ['dist', 'test-results', '**/*.generated.d.ts'] },
  js.configs.recommended,
  { files: ['*.js', 'tests/**'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ['public/**'], languageOptions: { globals: globals.serviceworker } },
  {
    files: ['src/**'],
    extends: [typescript.configs.strict, hooks.configs.flat.recommended],
    rules: {
      'no-restricted-syntax': [
        'error',
        { selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: 'Text from agents stays text.' },
      ],
    },
  },
);
