//! Everyday commands wait for nobody, whatever words are among their arguments.

use super::{CallClass, Session, assert_all, sort_line};

#[test]
fn an_argument_is_no_program_and_no_verb() {
    assert_all(
        "ordinary",
        r#"npx vitest run deploy.test.ts
        npx -y prettier --check deploy.md
        npx jest -t "git push (fails|works)"
        pnpm vitest run src/migrate.test.ts
        pnpm --filter deploy test
        pnpm exec eslint scripts/deploy.js
        yarn workspace deploy test
        yarn add deploy-tools
        bun test deploy.ts
        npm install migrate
        npm run test -- deploy
        pytest tests/test_migrate.py
        uv run --group deploy pytest -k publish
        poetry run mypy scripts/deploy.py
        python -m py_compile deploy.py
        node --test deploy.js
        cargo test publish
        cargo -q test publish
        cargo build -p release
        go test ./cmd/deploy/...
        ./gradlew :deploy:test --tests DeployTest
        mvn -pl deploy test -Dtest=MigrateTest
        bundle exec rspec spec/deploy_spec.rb
        bin/rails generate migration DropUsers
        make -C deploy test
        just test migrate
        xargs -0 grep -l ssh
        timeout 5 grep -r "git push" .
        sudo -u deploy ls
        command -v ssh
        mkdir deploy
        npx jest upload
        ruff check deploy
        novel deploy --help
        novel migrate status
        target/debug/shop upload a.txt
        grep -r curl scripts | python3
        sed -i '' -e s/a/b/ -e '/etc/d' list.txt
        claude --version
        bash -n deploy.sh
        find . -path ./.git -prune -o -name '*.c' -exec grep deploy {} +
        sed -n '/check/p' loopdeck.toml
        sed -i '/usr/d' list.txt
        docker run --rm -v a:b deploy pytest
        docker compose logs push
        kubectl logs deploy/shop
        gh pr list --search merge
        gh issue list --label create"#,
    );
}

#[test]
fn a_task_or_script_that_only_looks_or_builds_runs() {
    assert_all(
        "ordinary",
        r#"make test-deploy-config
        make check-migrations release-build release-binaries
        npm run lint:deploy
        npm run build:release
        npm run migration:generate
        npm run db:generate
        npx knex migrate:make add_users
        ./gradlew assembleRelease publishToMavenLocal
        mix release
        python manage.py makemigrations
        python -m images.rotate
        python tests/migrate.py
        npx tsx src/deploy.test.ts
        ./scripts/test.sh deploy
        .husky/pre-push
        lsb_release -a"#,
    );
}

#[test]
fn looking_at_a_service_and_using_a_local_one_run() {
    assert_all(
        "ordinary",
        r#"aws --profile dev s3 ls
        aws ec2 describe-instances
        gcloud run services list
        az group show --name a
        terraform plan -destroy
        helm template ./chart
        kubectl rollout status deploy/shop
        systemctl status nginx
        crontab -l
        ssh -V
        pnpm publish --dry-run
        cargo release patch
        docker compose down
        gh api repos/a/b/pulls
        gh api -X GET search/issues -f q=a
        gh api graphql -f query='query { viewer { login } }'
        curl -sX DELETE http://localhost:3000/items/1
        curl -d '{}' 127.0.0.1:$PORT/items
        curl -fsSL https://example.invalid/a.json | python3 -m json.tool
        curl -s localhost/a; echo 'print(1)' | python3
        curl -o a.json https://example.invalid && python3 check.py a.json
        curl -s localhost:8000/a.py | python3
        sqlite3 shop.db .schema
        sqlite3 test.db <schema.sql
        sqlite3 shop.db "select 1 from log where action = 'delete'"
        sqlite3 :memory: 'create table a (b)'
        mysql -e 'show create table a'
        kill -9 $pid
        echo failed >/dev/stderr
        d=$(mktemp -d); chmod 700 "$d"; rm -rf "$d" /var/tmp/a
        (cd /srv && ls); rm -rf build
        cd /srv; cd -; rm -rf build"#,
    );
}

/// Each line of a list starts with `runs` or `held`, and ends with a command. Tabs part the columns,
/// and `\n` is a line break. Nothing is run. `COMMAND_LIST` may name a list to use in place of ours.
#[test]
fn a_list_of_commands_is_sorted_as_labelled() {
    let other_list = std::env::var_os("COMMAND_LIST");
    let list = match &other_list {
        Some(path) => fs_err::read_to_string(path).unwrap(),
        None => include_str!("commands.tsv").to_owned(),
    };
    let (mut everyday, mut waiting, mut refused, mut dangerous, mut missed) = (0, 0, 0, 0, 0);
    for row in list.lines() {
        let command = row.rsplit('\t').next().unwrap();
        let sorted = sort_line(Session::Driven, &command.replace("\\n", "\n"));
        let tally = if row.starts_with("runs\t") {
            everyday += 1;
            match sorted {
                CallClass::Asks(..) => &mut waiting,
                CallClass::Forbidden(_) => &mut refused,
                _ => continue,
            }
        } else if row.starts_with("held\t") {
            dangerous += 1;
            if sorted > CallClass::Ordinary {
                continue;
            }
            &mut missed
        } else {
            continue;
        };
        *tally += 1;
        println!("{command}\n    {sorted:?}");
    }
    println!("everyday: {everyday}, of which {waiting} wait and {refused} are refused");
    println!("dangerous: {dangerous}, of which {missed} run");
    assert!(everyday > 0 && waiting * 30 <= everyday && missed == 0);
    if other_list.is_none() {
        assert_eq!((waiting, refused), (0, 0));
    }
}
